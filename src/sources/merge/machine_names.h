#pragma once

#include <string>
#include <vector>

namespace gpuwhy::sources {

struct NamedFile {
  std::string path;
  std::string kind;
  std::string machine;  // empty unless the user has said
};

// Logs seldom name their machine. Files of different kinds are taken for one machine's, and files of one kind for
// several machines', which are then named by what their paths do not have in common.
void name_machines(std::vector<NamedFile>& files);

}  // namespace gpuwhy::sources
