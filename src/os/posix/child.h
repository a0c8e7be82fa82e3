#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace gpuwhy::os {

// Another program, started with no shell, in a process group of its own and with none of our descriptors.
class Child {
 public:
  // Each is a descriptor to give it, or -1 for /dev/null.
  struct Streams {
    int in = -1;
    int out = -1;
    int err = -1;
  };

  static Result<std::unique_ptr<Child>> start(std::vector<std::string> command, Streams streams);

  explicit Child(int pid) : pid_(pid) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Ends its group, if it still runs.
  ~Child();

  // As a shell gives it; nothing if it has not ended within `patience`.
  std::optional<int> status(Duration patience = {});

 private:
  int pid_;
  std::optional<int> status_;
};

}  // namespace gpuwhy::os
