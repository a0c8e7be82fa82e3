#include "model/kernels/kernel.h"

#include <algorithm>
#include <array>

#include "base/digest.h"
#include "base/safe_text.h"
#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::inline model {
namespace {

using enum KernelClass;

constexpr auto kClassNames = std::to_array<std::string_view>(
    {"matmul", "attention", "convolution", "elementwise", "normalization", "reduction", "collective", "other"});
constexpr size_t kLongestShortName = 120;

bool is_in_identifier(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

// Removes and returns the next identifier that is no namespace. Empty at the end.
std::string_view take_identifier(std::string_view& text) {
  while (!text.empty()) {
    const auto length = static_cast<size_t>(std::ranges::find_if_not(text, is_in_identifier) - text.begin());
    const std::string_view word = text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
    if (!word.empty() && !is_digit(word.front()) && !text.starts_with("::")) return word;
  }
  return {};
}

// These run whatever their template arguments name.
bool is_a_wrapper(std::string_view function) {
  return function.ends_with("elementwise_kernel") ||
         is_one_of(function, {"reduce_kernel", "multi_tensor_apply_kernel", "elementwise_kernel_with_index", "Kernel",
                              "Kernel2", "device_kernel", "kernel", "kentry"});
}

bool says_nothing(std::string_view argument) {
  return argument.size() < 3 || argument.starts_with("gpu_kernel") || argument.starts_with("enable_sm") ||
         contains(argument, "Metadata") || argument.ends_with("UnaryFunctor") ||
         is_one_of(argument,
                   {"int",      "unsigned", "long",     "char",          "float",    "double",         "bool",
                    "true",     "false",    "const",    "void",          "array",    "Array",          "Half",
                    "BFloat16", "lambda",   "operator", "BinaryFunctor", "ReduceOp", "func_wrapper_t", "OpaqueType"});
}

// Profilers leave the longest names mangled. In "_ZN2at6native3fooI...", each part follows its length.
std::string_view last_part_of_mangled(std::string_view name) {
  std::string_view rest = name.substr(name.starts_with("_ZN") ? 3 : 2);
  while (true) {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    const auto length = static_cast<size_t>(parse_integer(digits).value_or(0));
    if (length == 0 || length > rest.size() - digits.size()) return name;
    name = rest.substr(digits.size(), length);
    rest.remove_prefix(digits.size() + length);
  }
}

std::string short_name(const std::string& full_name) {
  if (full_name.starts_with("_Z")) return std::string(last_part_of_mangled(full_name));
  std::string plain = replaced(replaced(full_name, "(anonymous namespace)::", ""), "<unnamed>::", "");
  if (plain.find_first_of("<(") == std::string::npos && !contains(plain, "::")) return plain;
  std::string_view rest = plain;
  // The return type may be a template too.
  if (rest.starts_with("std::enable_if") && contains(rest, ">::type ")) rest.remove_prefix(rest.find(">::type ") + 8);
  if (rest.starts_with("void ")) rest.remove_prefix(5);
  const std::string_view function = take_identifier(rest);
  if (function.empty()) return plain;
  if (!is_a_wrapper(function) || !rest.starts_with('<')) return std::string(function);
  std::string_view argument = take_identifier(rest);
  while (!argument.empty() && says_nothing(argument)) argument = take_identifier(rest);
  if (argument.empty()) return std::string(function);
  if (argument.starts_with("cutlass")) return std::string(argument);
  return sprint("{}<{}>", function.ends_with("elementwise_kernel") ? "elementwise" : function, argument);
}

// Inductor names a kernel after its kind, and then after all the operators around those that it has fused.
KernelClass class_of_inductors(std::string_view name) {
  if (name.starts_with("triton_tem")) return contains_any(name, {"flex", "attention"}) ? Attention : Matmul;
  if (!name.starts_with("triton_red") && !name.starts_with("triton_per")) return Elementwise;
  return contains_any(name, {"norm", "softmax", "rsqrt"}) ? Normalization : Reduction;
}

// `name` is in lower case.
KernelClass class_of(std::string_view name) {
  if (name.starts_with("triton_")) return class_of_inductors(name);
  if (contains_any(name, {"nccl", "rccl", "msccl", "nvshmem", "cross_device_reduce", "shot_all_reduce", "multimem_all",
                          "other collective"}))
    return Collective;
  if (contains(name, "elementwise")) return Elementwise;
  if (contains_any(name, {"flash_", "fmha", "attention", "attn", "sdpa", "sage_", "pagedkvcache", "raggedkvcache"}) &&
      !contains(name, "cache_flash"))
    return Attention;
  if (contains_any(name, {"norm", "bn_fw", "bn_bw", "softmax", "gammabeta"})) return Normalization;
  if (contains_any(name, {"fprop", "igemm_fwd", "igemm_bwd", "igemm_wrw", "dgrad", "wgrad", "winograd", "scudnn",
                          "884cudnn", "1688cudnn", "16816cudnn"}) ||
      (contains(name, "conv") && !contains(name, "conver")))
    return Convolution;
  if (contains_any(name, {"gemm", "bmm_", "gemv", "nvjet", "matmul", "cijk_", "marlin", "mul_mat", "splitkreduce"}))
    return Matmul;
  if (contains_any(name, {"multi_tensor_apply", "catarray", "copy", "silu", "gelu", "act_and_mul", "rotary", "rope",
                          "dropout", "nchwtonhwc", "nhwctonchw"}))
    return Elementwise;
  return contains_any(name, {"reduc", "scan", "sort", "topk"}) ? Reduction : Other;
}

// Libraries put the instruction in the name: "s16816" and "gmma" are tensor cores', and "ffma" is the FP32 pipe's.
Arithmetic arithmetic_of(std::string_view name) {
  if (contains_any(name, {"ffma", "simt_sgemm"})) return Arithmetic::Plain;
  if (contains_any(name, {"s884",      "h884",     "d884",      "s1688", "h1688",  "s16816",   "h16816", "i8816",
                          "i16832",    "hmma",     "imma",      "gmma",  "wmma",   "tensorop", "tf32",   "nvjet",
                          "tensor16x", "tensor8x", "warpgroup", "flash", "marlin", "_mi16x",   "_mi32x"}))
    return Arithmetic::TensorCores;
  return contains_any(name,
                      {"sgemm", "scudnn", "grad_engine<float", "grad_alg0_engine<float", "grad_alg1_engine<float"})
             ? Arithmetic::Plain
             : Arithmetic::Unknown;
}

}  // namespace

std::string_view name_of(KernelClass kernel_class) { return kClassNames[static_cast<size_t>(kernel_class)]; }

KernelPtr make_kernel(std::string_view full_name) {
  Kernel kernel{shortened(full_name, kLongestKernelName)};
  kernel.name = shortened(short_name(kernel.full_name), kLongestShortName);
  kernel.hash = stable_hash(kernel.full_name);
  // The namespaces and arguments say less than the function does, and so come second.
  const std::string all = replaced(lowercase(kernel.full_name), "fbgemm", "");  // a library of embeddings
  kernel.kernel_class = contains_any(all, {"deep_ep::", "::ep::internode", "::ep::intranode"})
                            ? Collective
                            : class_of(lowercase(kernel.name));
  if (kernel.kernel_class == Other) kernel.kernel_class = class_of(std::string_view(all).substr(0, all.rfind('(')));
  if (kernel.kernel_class <= Convolution) kernel.arithmetic = arithmetic_of(all);
  return std::make_shared<const Kernel>(std::move(kernel));
}

KernelPtr other_kernels(KernelClass kernel_class) {
  return make_kernel(kernel_class == Other ? "other kernels" : sprint("other {} kernels", name_of(kernel_class)));
}

}  // namespace gpuwhy::inline model
