"""The HTTP routes, all under /api. Each reads a request, calls one thing, and answers in JSON."""

from quadrat.app.routes import downloads, models, photos, plots, points, project, species, tables

BLUEPRINTS = [
    module.routes for module in (project, photos, models, tables, downloads, points, species, plots)
]
