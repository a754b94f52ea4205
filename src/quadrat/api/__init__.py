"""The public functions. The command line and the app call these, with the same words."""
