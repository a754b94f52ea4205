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
