"""The napari plugin. Only `widget` and `layers` need napari."""
