//! The Weir rate limiter and the tools for rule authors.
