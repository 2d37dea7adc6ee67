"""HEIC, AVIF and JPEG XL: pictures in boxes, of any depth, whose colours may be named by codes."""
