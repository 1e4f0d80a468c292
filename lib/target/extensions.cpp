#include "target/extensions.h"

namespace detc {

std::string extension_of(const std::string& target) {
  return target.starts_with("x86-64-") ? "vnni" : target == "aarch64" ? "dotprod" : "";
}

std::string plain_target(const std::string& name) {
  const std::string plain = name.substr(0, name.find('+'));
  const std::string extension = extension_of(plain);
  return !extension.empty() && name == plain + '+' + extension ? plain : name;
}

Target extended(Target target) {
  target.extension = extension_of(target.name);
  std::get<CpuMachine>(target.machine).byte_products =
      target.architecture == Architecture::Arm ? ByteProducts::DotProd : ByteProducts::Vnni;
  return target;
}

}  // namespace detc
