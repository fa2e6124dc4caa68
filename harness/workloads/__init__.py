"""What can be computed: one file each, with its inputs, checks and operation count."""
