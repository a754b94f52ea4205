"""Photos: finding their files, decoding them upright in sRGB, their EXIF, and a frame's outline."""
