"""What can be measured of a process, its children and the machine."""
