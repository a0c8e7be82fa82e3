#include "app/serve/service.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "cli/values.h"
#include "os/console.h"

namespace gpuwhy::cli {

Result<int> serve_command(CommandLine& line) {
  app::ServeOptions options{.version = GPUWHY_VERSION};
  app::ServeFlags& flags = options.flags;
  bool check = false;
  bool stacks = false;
  line.examples({{"gpuwhy serve", "at http://127.0.0.1:9477"},
                 {"gpuwhy serve --listen :9477 --dcgm-names", "replace dcgm-exporter"},
                 {"gpuwhy serve --config gpuwhy.toml --check", "check the configuration"},
                 {"gpuwhy serve demo:shared-node", "try it with no GPU"}},
                "SIGHUP reloads the configuration. To reset a GPU while it runs, see 'gpuwhy release --help'.");
  line.common({"--listen", "--state-dir", "--token-file", "--dcgm-names", "--check", "--config"});
  line.parsed("--listen", "ADDRESS", net::parse_listen_address, flags.listen,
              "Where to listen (default 127.0.0.1:9477); :9477 for every address");
  line.text("--state-dir", "DIR", flags.state_dir,
            "Where to keep history and baselines (default ~/.local/state/gpuwhy)");
  line.text("--token-file", "FILE", flags.token_file, "Require the bearer token in FILE from every client");
  line.flag("--dcgm-names", flags.dcgm_names, "Also export metrics with dcgm-exporter's names, units and labels");
  line.choice<std::string>("--dcgm-host-label", {{"Hostname", "Hostname"}, {"hostname", "hostname"}},
                           flags.dcgm_host_label, "How --dcgm-names spells the host label (default Hostname)");
  line.flag("--no-history", flags.no_history, "Keep only the last 15 minutes, in memory");
  line.flag("--stacks", stacks, "Read a job's Python stacks while its GPU has idle gaps");
  add_nccl_option(line, options.source);
  line.parsed("--price", "N", parse_price, flags.price, "The price of one GPU for an hour, to show costs");
  line.flag("--check", check, "Check the configuration, and exit");
  line.parsed("--speed", "N", parse_amount, options.speed, "How many times faster to replay a file or a demo");
  add_length_option(
      line, options.source,
      "Stop after this long. In a replay, this is the file's or the demo's own time, which --speed makes pass faster");
  add_source_options(line, options.source);
  add_progress_option(line, options.source.live);
  add_server_options(line, options.source, ConfiguredUrl::Taken);
  add_config_path(line, flags.config);
  if (auto ended = line.parse()) return *ended;
  options.source.server_period = 2s;  // each poll is a line in the server's log; a window still gets one
  if (stacks) options.source.live.stacks.sampling = collect::StackSampling::WhileGaps;
  if (!check) return done_unless_failed(app::serve(options));
  return done_unless_failed(
      app::load_serve_config(flags).map([](const app::ServeConfig&) { os::tell("the configuration is good."); }));
}

}  // namespace gpuwhy::cli
