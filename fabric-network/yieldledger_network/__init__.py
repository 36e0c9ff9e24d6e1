"""One organisation's Fabric node, and the consortium that several make. No Docker is needed.

Start with `node`, which says where everything is. `hosting` takes a node through its life on its
own host, and `local` does the same for three nodes on one machine.
"""
