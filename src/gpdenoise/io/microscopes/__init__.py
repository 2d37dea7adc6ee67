"""Microscopes' own files. Each reader describes its scenes, which are written as one OME-TIFF."""
