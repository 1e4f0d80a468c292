detc_pytest(gpu_kernels cuda)
