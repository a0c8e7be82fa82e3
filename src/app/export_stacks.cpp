#include "app/export_stacks.h"

#include "app/consume.h"
#include "app/report_file.h"
#include "diagnose/window/windower.h"
#include "os/console.h"
#include "os/user.h"

namespace gpuwhy::app {

Result<> export_stacks(sources::SourceOptions options, view::FoldedTime which, const std::string& path, bool replace) {
  if (auto free = check_report_file(path, replace, options.paths()); !free) return free;
  options.live.stacks.sampling = collect::StackSampling::Always;
  const auto source = sources::open_source(options);
  if (!source) return fail(source.error());

  view::ProfileLog log(view::ProfileLog::Keep::Everything);
  const auto keep = [&](const Window& window) { log.add(window); };
  diagnose::Windower windower;
  auto done =
      consume(**source, {options.is_watched() ? "Watching" : "Reading", options.live.length}, [&](Sample& tick) {
        windower.add(tick, keep);
        return Result<>();
      });
  if (!done) return done;
  windower.flush(keep);
  for (const std::string& note : (*source)->notes()) os::tell(note);

  const SourceInfo info = (*source)->info();
  const auto text = view::folded_stacks(log, which, info);
  if (!text) return fail(text.error());
  if (text->empty()) os::tell("no GPU was idle while stacks were sampled. --time all exports the busy time too.");
  return write_whole_file(path, replace, *text,
                          info.kind != SourceKind::Demo && log.has_stacks_of_others(os::own_user_name()));
}

}  // namespace gpuwhy::app
