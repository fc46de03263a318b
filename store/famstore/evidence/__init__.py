"""What famtui itself observes of a change, apart from whether its checks pass."""
