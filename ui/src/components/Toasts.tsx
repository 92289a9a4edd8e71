import { Toast } from "@base-ui/react/toast";
import { Icon } from "./Icon";

const manager = Toast.createToastManager();

export function toast(title: string, type: "check" | "alert" = "check") {
  manager.add({ title, type });
}

export function Toasts() {
  return (
    <Toast.Provider toastManager={manager}>
      <Toast.Portal>
        <Toast.Viewport className="toasts">
          <ToastList />
        </Toast.Viewport>
      </Toast.Portal>
    </Toast.Provider>
  );
}

function ToastList() {
  return Toast.useToastManager().toasts.map((item) => (
    <Toast.Root key={item.id} toast={item} className="toast">
      <Icon name={item.type === "alert" ? "alert" : "check"} />
      <Toast.Title render={<p />} />
    </Toast.Root>
  ));
}
