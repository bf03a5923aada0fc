"""gRPC and protobuf. Nothing outside this package knows either."""
