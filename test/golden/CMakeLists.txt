detc_pytest(golden .)
