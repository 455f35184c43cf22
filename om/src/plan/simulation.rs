//! Runs the planners against a model cluster.
