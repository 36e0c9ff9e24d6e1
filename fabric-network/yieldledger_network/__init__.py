"""A Fabric network of plain processes on one machine."""
