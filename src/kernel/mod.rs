//! Users' CUDA kernels over views.
