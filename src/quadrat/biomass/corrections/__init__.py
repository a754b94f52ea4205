"""What turns a photo's bare estimate into a result: field readings, local calibration and intervals."""
