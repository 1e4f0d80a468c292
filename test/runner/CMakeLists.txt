detc_test(runner_test LINKS detc_runner)
