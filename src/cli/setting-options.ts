import { type Command, Option } from 'commander';
import { CONFIG_VARIABLE, nameOf } from '../config/load.ts';
import { SETTING_KEYS, SETTINGS, type Settings } from '../config/settings.ts';

/** The default as a flag would give it, or nothing if it is empty or off. */
export function shownDefault(key: keyof Settings): string {
  const { fallback } = SETTINGS[key];
  if (Array.isArray(fallback)) return fallback.join(', ');
  return typeof fallback === 'string' || typeof fallback === 'number' ? String(fallback) : '';
}

const addToList = (items: string, earlier = ''): string => `${earlier},${items}`;

/** Adds a flag for each setting. None has a default of its own, which would hide the variable and the file. */
export function withSettingOptions(command: Command, keys: readonly (keyof Settings)[] = SETTING_KEYS): Command {
  command.option('--config <file>', `YAML file of settings (or ${CONFIG_VARIABLE})`);
  for (const key of keys) {
    const { argument, help, fileOnly } = SETTINGS[key];
    if (fileOnly) continue;
    const fallback = shownDefault(key);
    const option = new Option(
      `--${nameOf(key)}${argument ? ` <${argument}>` : ''}`,
      fallback ? `${help} (default: ${fallback})` : help,
    );
    command.addOption(Array.isArray(SETTINGS[key].fallback) ? option.argParser(addToList) : option);
    if (!argument) command.addOption(new Option(`--no-${nameOf(key)}`).hideHelp());
  }
  return command;
}
