/* The subcommands. Each gets its own name as argv[0], answers --help and returns an exit status. */
#ifndef FEEDSHIM_TOOL_COMMANDS_H
#define FEEDSHIM_TOOL_COMMANDS_H

int run_main(int argc, char **argv);
int report_main(int argc, char **argv);
int watch_main(int argc, char **argv);
int compare_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int options_main(int argc, char **argv);
int path_main(int argc, char **argv);

#endif
