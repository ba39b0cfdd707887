// The only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands.h"
#include "client/reports/outcome.h"

namespace tercet::cli {
namespace {

constexpr int kMaxImageSide = 1 << 14;
constexpr char kPlanForLink[] = "Plan for this link, such as 10ms,1Gbit (loopback)";

const CLI::Validator kPositive(
    [](const std::string& text) {
      double value = 0;
      const bool valid = absl::SimpleAtod(text, &value) && value > 0 && std::isfinite(value);
      return valid ? "" : "'" + text + "' is not a number above 0";
    },
    "");

// An unset shell variable must not turn the flag off.
const CLI::Validator kNotEmpty(
    [](const std::string& text) { return text.empty() ? "it is empty; give a value" : ""; }, "");

// Adds flags to one command, under a heading in its help.
class Flags {
 public:
  Flags(CLI::App* command, std::string heading) : command_(command), heading_(std::move(heading)) {}

  template <typename T>
  CLI::Option* Value(const char* name, const char* placeholder, T& target, const char* help) {
    return Style(command_->add_option(name, target, help), placeholder);
  }

  // Given once for each element.
  CLI::Option* List(const char* name, const char* placeholder, std::vector<std::string>& target,
                    const char* help) {
    return Value(name, placeholder, target, help)->allow_extra_args(false);
  }

  CLI::Option* Switch(const char* name, bool& target, const char* help) {
    return command_->add_flag(name, target, help)->group(heading_);
  }

  CLI::Option* Parsed(const char* name, const char* placeholder, const char* help,
                      const std::function<void(const std::string&)>& parse) {
    return Style(command_->add_option_function<std::string>(name, parse, help), placeholder);
  }

  template <typename Target, typename T>
  void Choice(const char* name, Target& target, const std::map<std::string, T>& choices,
              const char* help) {
    std::string names;
    for (const auto& choice : choices) names += (names.empty() ? "" : "|") + choice.first;
    Parsed(name, names.c_str(), help, [=, &target](const std::string& text) {
      const auto found = choices.find(CLI::detail::to_lower(text));
      if (found == choices.end())
        throw CLI::ValidationError(name, "'" + text + "' is not " + names);
      target = found->second;
    });
  }

 private:
  CLI::Option* Style(CLI::Option* option, const char* placeholder) {
    return option->option_text(placeholder)->group(heading_);
  }

  CLI::App* command_;
  std::string heading_;
};

void AddGenerationFlags(CLI::App* command, Options& o) {
  Flags f(command, "Language models");
  f.Switch("--generate", o.model.generate, "MODEL is a folder from `optimum-cli export onnx`");
  f.Switch("--sampling", o.model.sampling, "Let clients sample, and so measure the scores");
}

void AddModelFlags(CLI::App* command, Options& o) {
  command->add_option("MODEL", o.path, "The ONNX file")->required()->type_name("");
  Flags f(command, "Model options");
  f.Value("--calibrate", "[NAME=]FILE", o.calibration,
          "Samples from which to choose number formats");
  f.List("--column-names", "[NAME=]A,B,C", o.column_names,
         "Record a table's columns, so that clients' are found by name");
  f.Value("--scale", "BITS", o.model.scale, "Fraction bits of activations (16)");
  f.Value("--width", "BITS", o.model.width, "Total bits of activations (40)");
  f.List("--from", "TENSOR", o.model.from, "Serve only the operators after this tensor");
  f.List("--to", "TENSOR", o.model.to, "Serve only the operators up to this tensor");
  f.Choice("--reveal", o.model.reveal_label, std::map<std::string, bool>{{"label", true}},
           "Replace each output of scores by its argmax");
  f.List("--state", "OUTPUT=INPUT", o.state, "Feed OUTPUT to INPUT in a session's next job");
  auto* explain = f.Value("--explain", "OUTPUT", o.model.explain, "Add its top entry's gradient");
  auto* wrt = f.Value("--wrt", "INPUT", o.model.wrt, "The input that the gradient refers to");
  explain->needs(wrt);
  wrt->needs(explain);
  f.Value("--memory-limit", "BYTES", o.model.memory_limit,
          "Most share memory per job, such as 64MB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true));
  f.Switch("--exact-overflow", o.model.exact_overflow, "Test large layers value by value too");
}

void AddReadFlags(CLI::App* command, ReadFlags& read) {
  Flags f(command, "Reading tables and images");
  f.List("--columns", "[NAME=]A,B,C", read.columns, "Pick and order a table's columns by name");
  f.Choice("--header", read.table.header, std::map<std::string, bool>{{"yes", true}, {"no", false}},
           "Whether a table's first row holds names");
  f.Choice("--separator", read.table.separator,
           std::map<std::string, char>{
               {"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'}, {"space", ' '}},
           "What stands between cells");
  f.Choice("--decimal", read.table.decimal_mark,
           std::map<std::string, char>{{"point", '.'}, {"comma", ','}}, "A table's decimal mark");
  f.Choice("--empty-rows", read.table.skip_empty_rows,
           std::map<std::string, bool>{{"keep", false}, {"skip", true}},
           "Rows of empty cells, for a model that takes missing values");
  f.Parsed("--resize", "N|HxW", "Scale the shorter side to N, or stretch; then crop the middle",
           [&size = read.image.resize](const std::string& text) {
             for (const auto part : absl::StrSplit(text, absl::MaxSplits('x', 1))) {
               int& side = size.emplace_back();
               if (absl::SimpleAtoi(part, &side) && side > 0 && side <= kMaxImageSide) continue;
               throw CLI::ValidationError("--resize", "give a size such as 256 or 224x224");
             }
           });
  f.Value("--mean", "R,G,B", read.image.mean, "Subtracted from pixels scaled to 0..1")
      ->delimiter(',')
      ->allow_extra_args(false);
  f.Value("--std", "R,G,B", read.image.deviation, "What pixels are then divided by")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(kPositive);
}

Flags AddInputFlags(CLI::App* command, Options& o) {
  Flags f(command, "Job options");
  f.Value("-i,--input", "[NAME=]FILE", o.inputs, "A .npy, .npz, .pb, .csv or .tsv file, or images");
  f.List("--fetch", "NAME", o.fetch, "Compute only this output");
  f.Value("--batch-size", "ROWS", o.read.batch_size, "Rows in each job")->check(kPositive);
  return f;
}

void AddTimeout(Flags& f, Options& o) {
  f.Value("--timeout", "SECONDS", o.timeout, "The deadline")->check(kPositive);
}

void AddTolerance(Flags& f, Options& o) {
  f.Value("--tolerance", "SHARE", o.tolerance,
          "Largest error, as a share of an output's size (0.01)")
      ->check(kPositive);
}

void AddLink(Flags& f, std::string& link, const char* help) {
  f.Value("--link", "DELAY,RATE", link, help)->check(kNotEmpty);
}

void AddParties(Flags& f, Options& o) {
  f.Value("--parties", "3|4", o.parties, "Four catch one that cheats (3)")->check(CLI::Range(3, 4));
}

Flags AddJobFlags(CLI::App* command, Options& o) {
  Flags job = AddInputFlags(command, o);
  AddTimeout(job, o);
  job.Value("--repeat", "N", o.repeat, "Run N times and report the median time")->check(kPositive);
  Flags f(command, "Results");
  f.Value("-o,--output-dir", "DIR", o.write.folder, "Write each output as DIR/NAME.npy");
  f.Choice("--format", o.write.format,
           std::map<std::string, Format>{
               {"npy", Format::kNpy}, {"csv", Format::kCsv}, {"json", Format::kJson}},
           "Of the files or, without -o, of standard output");
  f.Value("--labels", "FILE", o.write.labels, "Class names, one a line");
  f.Value("--top", "N", o.write.top, "Give each row's N best classes")->check(kPositive);
  f.Value("--report", "FILE", o.write.report, "Write time, bytes and rounds as JSON");
  return job;
}

Flags AddConfig(CLI::App* command, Options& o) {
  Flags f(command, "Options");
  f.Value("--config", "FILE", o.config, "This identity's client.pbtxt (or set TERCET_CONFIG)")
      ->envname("TERCET_CONFIG")
      ->required();
  return f;
}

void AddName(CLI::App* command, Options& o) {
  command->add_option("NAME", o.name, "The deployed model")->required()->type_name("");
}

CLI::App* AddCommand(CLI::App& app, Options& o, const char* name, Command run, const char* help,
                     const std::vector<std::string>& examples) {
  std::string footer = "Examples:";
  for (const std::string& example : examples) footer += "\n  tercet " + (name + (" " + example));
  return app.add_subcommand(name, help)->footer(footer)->callback([&o, run] { o.command = run; });
}

void AddLocalCommands(CLI::App& app, Options& o) {
  CLI::App* run = AddCommand(
      app, o, "run", Run, "Run a model privately on throwaway local parties",
      {"model.onnx -i x.npy", "model.onnx -i patients.csv --columns age,dose --format csv",
       "resnet.onnx -i cat.jpg dog.jpg --resize 256 --mean .485,.456,.406 --std .229,.224,.225 "
       "--top 3"});
  Flags job = AddJobFlags(run, o);
  AddTolerance(job, o);
  AddLink(job, o.link, kPlanForLink);
  AddParties(job, o);
  job.Value("--threads", "N", o.threads, "For each party's kernels")->check(CLI::Range(1, 256));
  AddModelFlags(run, o);
  AddReadFlags(run, o.read);

  CLI::App* check = AddCommand(
      app, o, "check", Check,
      "Look for overflow and lost precision, in the clear and with no parties",
      {"model.onnx -i x.npy", "model.onnx -i x.npy --calibrate samples.npy --tolerance 0.001"});
  Flags checks = AddInputFlags(check, o);
  AddTolerance(checks, o);
  AddLink(checks, o.link, kPlanForLink);
  AddParties(checks, o);
  checks.Switch("--json", o.json, "Print JSON");
  AddModelFlags(check, o);
  AddReadFlags(check, o.read);

  CLI::App* inspect = AddCommand(
      app, o, "inspect", Inspect, "Show what the parties will see, and what a job will cost",
      {"model.onnx --shape x=1x3x224x224", "model.onnx --dot | dot -Tsvg > model.svg"});
  Flags f(inspect, "Options");
  f.List("--shape", "[NAME=]1x3x224x224", o.shapes,
         "An input's shape; needed where an axis has any size");
  AddLink(f, o.link, kPlanForLink);
  AddParties(f, o);
  auto* json = f.Switch("--json", o.json, "Print JSON");
  f.Switch("--dot", o.dot, "Print the graph for Graphviz")->excludes(json);
  AddModelFlags(inspect, o);
  AddGenerationFlags(inspect, o);
  AddReadFlags(inspect, o.read);
}

void AddSetupCommands(CLI::App& app, Options& o) {
  CLI::App* init =
      AddCommand(app, o, "init", Init, "Write keys and configs for a trial deployment",
                 {"trial", "trial --parties 4",
                  "trial --address a.test:7100 --address b.test:7100 --address c.test:7100"});
  init->add_option("DIR", o.path, "The folder to make")->required()->type_name("");
  Flags f(init, "Options");
  AddParties(f, o);
  f.List("--address", "HOST:PORT", o.init.addresses,
         "One for each party of each group (127.0.0.1:7100 on)");
  f.List("--peer-address", "HOST:PORT", o.init.peer_addresses, "Where parties reach each other");
  f.Value("--listen", "HOST:PORT", o.init.listen, "Where every party listens");
  f.Value("--metrics-listen", "HOST:PORT", o.init.metrics_listen,
          "Where every party serves metrics");
  f.Value("--threads", "N", o.init.threads, "For each party's kernels")->check(CLI::Range(1, 256));
  AddLink(f, o.init.link, "Between the evaluators, such as 10ms,1Gbit (measured)");
  f.List("--client", "NAME", o.init.clients, "A client to make a folder for (client)");

  CLI::App* keygen = AddCommand(app, o, "keygen", Keygen, "Make one identity's key and certificate",
                                {"keys --name hospital"});
  keygen->add_option("DIR", o.path, "Where to write them")->required()->type_name("");
  Flags(keygen, "Options").Value("--name", "NAME", o.name, "The identity's name")->required();
}

void AddJobCommands(CLI::App& app, Options& o) {
  CLI::App* deploy = AddCommand(app, o, "deploy", Deploy, "Secret-share a model to the parties",
                                {"model.onnx --name risk --config trial/owner/client.pbtxt",
                                 "model.onnx --name risk --replace --calibrate samples.csv"});
  Flags f = AddConfig(deploy, o);
  f.Value("--name", "NAME", o.name, "What clients will call the model")->required();
  f.Switch("--replace", o.replace, "Replace your model of this name");
  auto* allow = f.List("--allow", "CLIENT", o.allow, "Let only these clients query it");
  f.Switch("--allow-all", o.allow_all, "Lift the list that a replaced model would keep")
      ->excludes(allow);
  AddTimeout(f, o);
  AddModelFlags(deploy, o);
  AddGenerationFlags(deploy, o);
  AddReadFlags(deploy, o.read);

  CLI::App* infer = AddCommand(
      app, o, "infer", Infer, "Query a deployed model privately",
      {"risk --config trial/client/client.pbtxt -i patients.csv -o results --format csv",
       "risk -i ours.csv --joint may --supplier 'bank=X[0:15]' --supplier 'insurer=X[15:30]' "
       "--recipient auditor"});
  AddName(infer, o);
  AddConfig(infer, o);
  Flags job = AddJobFlags(infer, o);
  auto* session = job.Value("--session", "ID", o.session, "Keep the model's state between jobs");
  job.Switch("--read-only", o.read_only, "Use the state without advancing it")->needs(session);
  job.Value("--model-version", "VERSION", o.version,
            "Run only on this version, as `models` shows it")
      ->check(kNotEmpty);
  job.Switch("--keep-good-rows", o.keep_good_rows, "After an overflow, still write the other rows");
  job.Value("--retry-for", "SECONDS", o.retry_seconds,
            "How long a batch waits for a lost party (60)")
      ->check(CLI::NonNegativeNumber);
  Flags joint(infer, "Joint jobs (every participant states the same terms)");
  auto* name = joint.Value("--joint", "JOB", o.joint.job, "The job's agreed name");
  joint
      .List("--supplier", "CLIENT[=INPUT[BEGIN:END]]", o.joint.suppliers,
            "Who supplies which input or columns")
      ->needs(name);
  joint
      .List("--recipient", "CLIENT[=OUTPUT,...]", o.joint.recipients, "Who receives which outputs")
      ->needs(name);
  joint.List("--output-shape", "OUTPUT=128x2", o.joint.shapes, "The most that an output may hold")
      ->needs(name);
  session->check(kNotEmpty);
  name->check(kNotEmpty);
  infer->get_option("--repeat")->excludes(session)->excludes(name);
  infer->get_option("--batch-size")->excludes(session)->excludes(name);
  AddReadFlags(infer, o.read);

  CLI::App* gateway = AddCommand(
      app, o, "gateway", Gateway, "Serve the Open Inference Protocol (KServe v2, Triton)",
      {"--config trial/client/client.pbtxt --listen 127.0.0.1:8001 --http 127.0.0.1:8000",
       "--listen 0.0.0.0:8001 --tls-cert gateway.crt --tls-key gateway.key --caller app.crt"});
  Flags g = AddConfig(gateway, o);
  g.Value("--listen", "HOST:PORT", o.gateway.listen,
          "For gRPC. Loopback only, unless with TLS (127.0.0.1:8001)");
  g.Value("--http", "HOST:PORT", o.gateway.http, "For HTTP as well, by the same rule")
      ->check(kNotEmpty);
  g.Value("--tls-cert", "FILE", o.gateway.certificate, "The gateway's certificate");
  g.Value("--tls-key", "FILE", o.gateway.key, "Its private key");
  g.List("--caller", "FILE", o.gateway.callers, "The certificate of an application that may call");
  g.Value("--max-batch", "ROWS", o.gateway.max_batch,
          "Most rows in a merged job (256); 1 merges none")
      ->check(kPositive);
}

void AddAdminCommands(CLI::App& app, Options& o) {
  const auto add = [&](const char* name, Command run, const char* help, const std::string& rest) {
    CLI::App* command =
        AddCommand(app, o, name, run, help, {rest + "--config trial/owner/client.pbtxt"});
    Flags f = AddConfig(command, o);
    AddTimeout(f, o);
    return command;
  };
  add("status", Status, "Show the parties; exit 0 only if all are ready and undamaged", "");
  add("models", Models, "List the models that you own or may query", "");
  AddName(add("undeploy", Undeploy, "Remove a model that you own", "risk "), o);
  CLI::App* end = add("end-session", EndSession, "Free a session's state", "chat monday ");
  AddName(end, o);
  end->add_option("ID", o.session, "The session")->required()->type_name("");
}

}  // namespace

std::variant<Options, int> ParseArguments(int argc, char** argv) {
  Options options;
  CLI::App app("Private inference: three or four parties run an ONNX model on secret shares.",
               "tercet");
  app.set_version_flag("--version", "tercet " TERCET_VERSION);
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n  tercet run model.onnx -i x.npy\n  tercet run --help\n\n"
      "Exit status: 0 done, 2 refused, 3 permission denied, 4 a check of four parties failed,\n"
      "1 anything else (a retry may help).");
  AddLocalCommands(app, options);
  AddSetupCommands(app, options);
  AddJobCommands(app, options);
  AddAdminCommands(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? reports::kDone : reports::kRefused;
  }
  if (options.command) return options;
  std::cerr << app.help();
  return reports::kRefused;
}

}  // namespace tercet::cli
