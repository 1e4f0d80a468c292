#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "golden/recorder.h"
#include "guard/output_guard.h"
#include "tensor/safetensors.h"

// A golden file and its tensor files change together. New tensors are staged as NAME.new, then the
// golden file is replaced, and last they take their names. So wherever a writer is stopped, the
// golden file's own tensors are whole, under one name or the other.
namespace detc::golden {

/// The whole tensors of one recorded case. They only add detail, so a fault is just a warning.
class KeptTensors {
 public:
  KeptTensors(const Recorder& recorder, const GoldenCase& recorded)
      : recorder_(recorder), recorded_(recorded) {}

  /// The output or tap, if the file has it as it is recorded.
  std::optional<Tensor> find(const std::string& name);

 private:
  const Recorder& recorder_;
  const GoldenCase& recorded_;
  bool opened_ = false;
  std::optional<SafetensorsFile> file_;
};

/// Keeps other writers out of the golden file's folder while it lives, so that cases which are
/// recorded side by side are all kept.
class GoldenWriter {
 public:
  using TensorsByCase = std::map<std::string, std::vector<NamedTensor>>;

  explicit GoldenWriter(const std::filesystem::path& path);

  /// Tells `guard` of the files that the case's tensors are written to.
  void guard_tensors(OutputGuard& guard, const std::string& case_name) const;
  /// Gives their names to tensors of `golden` that are still staged. Call it before `write`.
  void finish_interrupted_write(const Golden& golden) const;
  /// The cases that `tensors` names get them as their file.
  void write(Golden golden, const TensorsByCase& tensors) const;

 private:
  std::filesystem::path path_;
  Descriptor folder_;
};

}  // namespace detc::golden
