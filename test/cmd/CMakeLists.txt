detc_pytest(cmd .)
