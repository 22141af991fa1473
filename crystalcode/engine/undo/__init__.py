"""A turn's changes to files, kept so that they can be shown, taken back and made again."""
