"""The workbench in the browser. It keeps a project, and leaves all measuring to the Python API.

project/     what is stored: an SQLite file, photos by content, and models
workflows/   what pasture, cover and species each add to the shared screens
routes/      the HTTP face of both
static/      the page, as plain ES modules
"""
