#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/result.h"
#include "collect/call_mark.h"
#include "collect/measured.h"
#include "collect/nvidia/nvml_abi.h"
#include "model/sample.h"

namespace gpuwhy::collect::nvml {

template <typename Signature>
struct Function {
  const char* name;
  Signature* address = nullptr;  // null in a driver that is too old for it
};

Absence absence_for(Return result);
double to_double(ValueType type, const Value& value);

// NVML, loaded and initialised.
class Library {
 public:
  // An error names the cause and the cure. Null if there is neither the library nor a GPU for it.
  static Result<std::unique_ptr<Library>> open(CallMark& mark, const std::string& sysroot);

  explicit Library(CallMark& mark) : mark_(mark) {}
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  // Every call goes through here, so that the parent knows which one did not return.
  template <typename Signature, typename... Args>
  Return call(int gpu, const Function<Signature>& function, Args... arguments) const {
    if (function.address == nullptr) return kFunctionNotFound;
    mark_.enter(function.name, gpu, function.name == init.name || function.name == handle.name);
    const Return result = function.address(arguments...);
    mark_.leave();
    return result;
  }

  bool exports(const char* symbol) const;

#define GPUWHY_DECLARE(member, symbol, ...) Function<Return(__VA_ARGS__)> member{#symbol};
  GPUWHY_NVML_FUNCTIONS(GPUWHY_DECLARE)
#undef GPUWHY_DECLARE

 private:
  CallMark& mark_;
  void* library_ = nullptr;
  bool initialised_ = false;
};

// Calls about one GPU.
struct Handle {
  const Library& api;
  int index = 0;
  Device device = nullptr;           // with none, calls fail without reaching the driver
  bool lost = false;                 // some call has said so
  bool requires_reset = false;       // likewise
  Return driver_problem = kSuccess;  // likewise, and it is not this GPU's

  template <typename Signature, typename... Args>
  Return call(const Function<Signature>& function, Args... arguments) {
    if (device == nullptr) return kNotSupported;
    const Return result = api.call(index, function, device, arguments...);
    if (result == kUninitialised || result == kDriverNotLoaded || result == kVersionMismatch) driver_problem = result;
    lost = lost || result == kGpuIsLost || result == kResetRequired;
    requires_reset = requires_reset || result == kResetRequired;
    return result;
  }

  // For a function whose last parameter receives a T.
  template <typename T = uint32_t, typename Signature, typename... Args>
  Measured number(double scale, const Function<Signature>& function, Args... arguments) {
    T value{};
    const Return result = call(function, arguments..., &value);
    if (result != kSuccess) return absent(absence_for(result));
    if (value == static_cast<T>(kUnavailable)) return absent(Absence::Unsupported);
    return static_cast<double>(value) * scale;
  }

  // For a function that gives a percentage and the period over which it was taken.
  Measured engine_load(const decltype(Library::encoder)& function);

  // Fills in each field's result, also when the whole call fails.
  void read_fields(std::span<FieldValue> fields);
};

Measured measured(const FieldValue& field, double scale = 1);

}  // namespace gpuwhy::collect::nvml
