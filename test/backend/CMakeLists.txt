detc_test(backend_test LINKS detc_same_bits)
detc_pytest(gpu_kernels cuda)
