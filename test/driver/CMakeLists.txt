add_library(faults MODULE faults.c)
target_link_libraries(faults PRIVATE detc_options ${CMAKE_DL_LIBS})
detc_pytest(driver .)
detc_test(driver_test LINKS detc_driver detc_llvm)
