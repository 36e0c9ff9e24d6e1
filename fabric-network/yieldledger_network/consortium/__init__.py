"""What members do together: the channel's configuration, proposals, votes and joining."""
