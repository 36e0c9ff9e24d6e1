"""One organisation's Fabric node, and the consortium that several make. No Docker is needed."""
