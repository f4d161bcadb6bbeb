"""What CPU kernels are built from: the compiler, vectors, threads and memory."""
