"""Image files: in a folder or an archive, with their labels, and as pixels of one form."""
