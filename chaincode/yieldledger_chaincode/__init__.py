"""The contract, and the service that hosts it for a Fabric peer."""
