detc_test(target_test LINKS detc_target)
