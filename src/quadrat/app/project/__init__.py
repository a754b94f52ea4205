"""A project's folder, which is a stored format. Nothing here measures, or knows of the page."""
