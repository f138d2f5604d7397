"""What is true of a graph on any device."""
