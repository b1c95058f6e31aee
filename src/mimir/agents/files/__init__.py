"""Notes on disk: finding them, importing them and exporting memories."""
