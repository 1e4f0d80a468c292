detc_library(detc_support)
