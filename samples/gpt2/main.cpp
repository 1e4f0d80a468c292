// Continues prompts with GPT-2. samples/README.md says how to make the bundle.

#include <getopt.h>

#include <charconv>
#include <clocale>
#include <cstdio>

#include "generator.h"

namespace gpt2 {
namespace {

constexpr char kUsage[] = R"(usage: gpt2 BUNDLE TOKENIZER [OPTION | PROMPT]...

For the prompts that follow:
  --seed N          0 by default
  --temperature X   0.8 by default; 0 takes the likeliest token
  --top-k N         sample from the N likeliest tokens; 40 by default
  --tokens N        the most new tokens; 40 by default
For all:
  --device DEVICE   cpu (the default) or cuda
  --threads N       one per CPU by default
  --ids             print the tokens' numbers, a line for each prompt
  --                what follows is prompts, even with a leading dash
)";

struct Arguments {
  std::vector<std::string> paths;
  std::vector<std::string> prompts;
  std::vector<Request> requests;
  detc_context_options options{};
  bool ids = false;
  bool help = false;
};

template <class T>
T number(const char* flag, std::string_view text, T least) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && value >= least) return value;
  throw std::invalid_argument(std::string(flag) + " takes a number from " +
                              std::to_string(static_cast<int>(least)) + " on, not \"" +
                              std::string(text) + '"');
}

detc_device device(std::string_view name) {
  if (name != "cpu" && name != "cuda") throw std::invalid_argument("--device takes cpu or cuda");
  return name == "cpu" ? DETC_DEVICE_CPU : DETC_DEVICE_CUDA;
}

Arguments parse(int argc, char** argv) {
  static const option kOptions[] = {{"seed", required_argument, nullptr, 's'},
                                    {"temperature", required_argument, nullptr, 't'},
                                    {"top-k", required_argument, nullptr, 'k'},
                                    {"tokens", required_argument, nullptr, 'n'},
                                    {"device", required_argument, nullptr, 'd'},
                                    {"threads", required_argument, nullptr, 'j'},
                                    {"ids", no_argument, nullptr, 'i'},
                                    {"help", no_argument, nullptr, 'h'},
                                    {}};
  Arguments given;
  Request next;
  const auto add = [&](const char* word) {
    (given.paths.size() < 2 ? given.paths : given.prompts).emplace_back(word);
    given.requests.resize(given.prompts.size(), next);
  };
  for (int key = 0; (key = getopt_long(argc, argv, "-h", kOptions, nullptr)) != -1;) {
    switch (key) {
      case 1: add(optarg); break;
      case 's': next.seed = number<uint64_t>("--seed", optarg, 0); break;
      case 't': next.temperature = number("--temperature", optarg, 0.0F); break;
      case 'k': next.top_k = number("--top-k", optarg, 1); break;
      case 'n': next.new_tokens = number("--tokens", optarg, 0); break;
      case 'd': given.options.device = device(optarg); break;
      case 'j': given.options.threads = number("--threads", optarg, 1); break;
      case 'i': given.ids = true; break;
      case 'h': given.help = true; break;
      default: throw std::invalid_argument("try --help");
    }
  }
  while (optind < argc) add(argv[optind++]);
  return given;
}

std::string numbers(const Tokens& tokens) {
  std::string line;
  for (const int32_t token : tokens) line += (line.empty() ? "" : " ") + std::to_string(token);
  return line;
}

int run(Arguments given) {
  if (given.help || given.prompts.empty()) {
    std::fputs(kUsage, given.help ? stdout : stderr);
    return given.help ? DETC_OK : DETC_BAD_INPUT;
  }
  const Tokenizer tokenizer(given.paths[1]);
  for (size_t i = 0; i < given.prompts.size(); ++i) {
    const std::string& prompt = given.prompts[i];
    // In training, a text starts after the end of another.
    given.requests[i].tokens =
        prompt.empty() ? Tokens{tokenizer.end_of_text()} : tokenizer.encode(prompt);
  }
  generate(detc::Bundle(given.paths[0]), given.options, tokenizer, given.requests);
  for (size_t i = 0; i < given.prompts.size(); ++i) {
    Tokens& tokens = given.requests[i].tokens;
    if (given.prompts[i].empty()) tokens.erase(tokens.begin());
    std::string text = given.ids ? numbers(tokens) : tokenizer.decode(tokens);
    if (!given.ids && given.prompts.size() > 1) text.insert(0, '[' + std::to_string(i + 1) + "] ");
    text += '\n';
    std::fwrite(text.data(), 1, text.size(), stdout);
  }
  return DETC_OK;
}

}  // namespace
}  // namespace gpt2

int main(int argc, char** argv) {
  std::setlocale(LC_CTYPE, "C.UTF-8");
  try {
    return gpt2::run(gpt2::parse(argc, argv));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpt2: %s\n", error.what());
    const auto* of_runtime = dynamic_cast<const detc::RuntimeError*>(&error);
    return of_runtime != nullptr ? of_runtime->status() : DETC_BAD_INPUT;
  }
}
