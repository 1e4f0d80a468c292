detc_library(detc_ir LINKS detc_support)
