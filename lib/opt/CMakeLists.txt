detc_library(detc_opt LINKS detc_frontend)
