"""What the networks of the recipes share."""
