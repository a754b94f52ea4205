"""From a picture of any size to cleaned classes and their areas."""
