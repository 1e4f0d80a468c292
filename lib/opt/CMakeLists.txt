detc_library(detc_opt FOLDERS fusion LINKS detc_frontend)
