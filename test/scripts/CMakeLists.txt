include(${PROJECT_SOURCE_DIR}/cmake/static_detc.cmake)
detc_pytest(gpu_check test_gpu_check.py)
detc_pytest(docs test_docs.py)
detc_pytest(lint_layers test_lint_layers.py)
