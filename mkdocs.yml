site_name: Quadrat
site_description: Measurements from overhead field photos, on a laptop.
strict: true

theme:
  name: material
  font: false  # the default would load fonts from the internet
  palette:
    primary: green
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  anchors: warn
  omitted_files: warn

nav:
  - Home: index.md
  - install.md
  - Tutorials:
      - tutorials/farm-walk.md
      - tutorials/permanent-plots.md
      - tutorials/drone-trial.md
      - tutorials/competition.md
  - Guides:
      - field-guide.md
      - app.md
      - biomass.md
      - biomass-training.md
      - species.md
      - cover.md
      - points.md
      - cover-training.md
      - annotations.md
      - drone-trials.md
      - python.md
  - Reference:
      - tables.md
      - files.md
      - reports.md
      - recipes.md
      - methods.md
      - models.md
      - scaling.md
      - reference/command-line.md
      - reference/python.md
      - glossary.md
      - architecture.md
  - Benchmarks:
      - benchmarks.md
      - benchmarks/biomass.md
      - benchmarks/frames.md
      - benchmarks/species.md
      - benchmarks/cover.md
      - benchmarks/green-cover.md
      - benchmarks/points.md
      - benchmarks/app.md
      - benchmarks/speed.md
