"""What black-box tests are built from: real `o3` processes, clients for them, and disks that fail."""
