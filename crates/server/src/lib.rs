//! The limiter's gRPC and HTTP faces.
