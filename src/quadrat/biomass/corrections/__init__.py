"""What turns a bare estimate into a field result: intervals, meter readings and local calibration."""
