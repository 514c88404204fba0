import { Icon } from "../../common/icon.js";

interface Props {
  label: string;
  value: string;
  onSubmit: (text: string) => void;
}

/** A search field, whose value follows the URL. */
export function QueryBox({ label, value, onSubmit }: Props) {
  return (
    <form
      class="query-box"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(String(new FormData(event.currentTarget).get("text")).trim());
      }}
    >
      <Icon name="search" />
      <input
        name="text"
        type="search"
        class="query"
        aria-label={label}
        placeholder={label}
        autoComplete="off"
        ref={(input) => {
          if (input && input.dataset.shown !== value) input.value = input.dataset.shown = value;
        }}
      />
    </form>
  );
}
