find_package(OpenSSL REQUIRED COMPONENTS Crypto)

detc_library(detc_support LINKS OpenSSL::Crypto)
